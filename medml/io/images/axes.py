"""Identification of a stack's axes, from the file's metadata or else from `images.axes`."""

from dataclasses import replace

from medml.config.images import Images
from medml.errors import MedmlError
from medml.io.images.stack import Stack

ROLES = ("site", "time", "channel", "z")
# ImageJ calls the pages of any plain stack slices, and MetaMorph's axis is inferred, so the config overrides these.
SLICES, FRAMES = "slices", "frames"
_DEFAULT_ROLES = {SLICES: "z", FRAMES: "time"}


class UnidentifiedAxisError(MedmlError):
    """Neither the file nor the config assigns a role to an axis."""


def identify_axes(stack: Stack, settings: Images, name: str) -> Stack:
    """Return the stack with its axes renamed to ROLES, and without axes of size 1."""
    sizes = {axis: size for axis, size in stack.sizes.items() if size > 1}
    unknown_axes = [axis for axis in sizes if axis not in ROLES]
    assigned_roles: list[str] = list(settings.axes)
    if not assigned_roles and len(unknown_axes) == 1:
        if sizes[unknown_axes[0]] == len(settings.channels) and "channel" not in sizes:
            assigned_roles = ["channel"]
        elif unknown_axes[0] in _DEFAULT_ROLES:
            assigned_roles = [_DEFAULT_ROLES[unknown_axes[0]]]
    roles = {axis: axis for axis in sizes} | dict(zip(unknown_axes, assigned_roles, strict=False))
    if unknown_axes and (len(assigned_roles) != len(unknown_axes) or len(set(roles.values())) < len(roles)):
        description = " and ".join(f"{sizes[axis]} steps along '{axis}'" for axis in unknown_axes)
        free_roles = [role for role in reversed(ROLES) if role not in sizes]
        raise UnidentifiedAxisError(
            f"{name} has {description}, and does not say whether they are {' or '.join(free_roles) or 'to be used'}. "
            f"Set images.axes, such as `axes: [{', '.join(free_roles[: len(unknown_axes)])}]`."
        )
    return replace(
        stack,
        sizes={roles[axis]: size for axis, size in sizes.items()},
        read_plane=lambda index: stack.read_plane({axis: index.get(role, 0) for axis, role in roles.items()}),
    )
