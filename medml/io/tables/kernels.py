"""The loops that visit every byte of a text table: splitting it into cells, and parsing decimal literals.

Indices are cast to `uint64`, for which numba omits the test for a negative index.
"""

from typing import Any

import numpy as np
from numba import int64, njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

# Without its runtime, numba does not count the references to each array for each cell.
_OPTIONS: dict[str, Any] = {"cache": True, "error_model": "numpy", "forceinline": True, "_nrt": False}

_LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _POINT, _ZERO, _UPPER_E, _LOWER_E = b'\n\r "+-.0Ee'
_NA = int.from_bytes(b"NA", "little")
_MAX_EXACT_INTEGER = 2**53  # in float64
_MAX_DIGITS = 18  # in int64
_INVALID_EXPONENT = 2**40
_BLOCK_SIZE = 2**15
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)  # in each byte of a word
_MAX_EXPONENT = 20
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXPONENT + 1)])


@njit(**_OPTIONS)
def count_separators(data: np.ndarray, delimiter: int) -> tuple[int, int]:
    """Return the numbers of delimiters and of line breaks in `data`, including quoted ones. CRLF is one line break."""
    delimiter_count, line_count = 0, 1  # `data` ends with LF.
    for start in range(0, len(data) - 1, _BLOCK_SIZE):  # With 16-bit counters, each SIMD instruction takes more bytes.
        block, block_delimiters, block_lines = data[start : start + _BLOCK_SIZE + 1], np.uint16(0), np.uint16(0)
        for index in range(len(block) - 1):
            is_line_end = (block[index] == _LF) | ((block[index] == _CR) & (block[index + 1] != _LF))
            block_delimiters = np.uint16(block_delimiters + (block[index] == np.uint8(delimiter)))
            block_lines = np.uint16(block_lines + is_line_end)
        delimiter_count, line_count = delimiter_count + int(block_delimiters), line_count + int(block_lines)
    return delimiter_count, line_count


@njit(**_OPTIONS)
def split_cells(
    data: np.ndarray, delimiter: int, skip_spaces: bool, clear_na: bool, offsets: np.ndarray, row_starts: np.ndarray
) -> tuple[int, bool]:
    """Remove the separators and quotes of RFC 4180, and leading spaces, from `data` in place. It must end with LF.

    Cell k is then `data[offsets[k]:offsets[k + 1]]`, and row i starts at cell `row_starts[i]`. `skip_spaces` allows
    spaces before an opening quote, and `clear_na` empties an unquoted NA. Return the number of complete rows, and
    whether the next row has a quote that is never closed.
    """
    source = target = cell_count = row_count = 0
    while source < len(data):
        start, first = target, source
        while data[uint64(source)] == _SPACE:
            source += 1
        is_quoted = data[uint64(source)] == _QUOTE and (skip_spaces or source == first)
        if is_quoted:
            source += 1
            while data[source] != _QUOTE or data[source + 1] == _QUOTE:
                data[target] = data[source]
                source += 2 if data[source] == _QUOTE else 1
                target += 1
                if source == len(data):
                    return row_count, True
            source += 1
        na_length = 2 * _is_na(data, source, min(source + 2, len(data))) if clear_na and not is_quoted else 0
        # Whole words are stored, so they must end before the unread bytes. A cell of one byte is faster without them.
        while target + 8 <= source < len(data) - 8 and data[uint64(source + 1)] != delimiter:
            word = _load_word(data, source)
            for shift in range(8):
                data[uint64(target) + uint64(shift)] = word >> uint64(8 * shift)
            flags = _flag_separators(word, delimiter)
            if flags:
                byte_count = int64(trailing_zeros(flags)) >> 3  # type: ignore[operator, call-arg]
                source, target = source + byte_count, target + byte_count
                break
            source, target = source + 8, target + 8
        while True:
            byte = data[uint64(source)]
            source += 1
            if (byte == delimiter) | (byte == _LF) | (byte == _CR):
                break
            data[uint64(target)] = byte
            target += 1
        target -= na_length & ((target - start - 3) >> 63)  # LLVM would branch on a comparison with 2.
        cell_count += 1
        offsets[uint64(cell_count)] = target
        if byte != delimiter:
            if byte == _CR and data[source] == _LF:
                source += 1
            row_count += 1
            row_starts[row_count] = cell_count
    return row_count, False


@njit(**_OPTIONS)
def parse_literals(
    data: np.ndarray,
    offsets: np.ndarray,
    line_starts: np.ndarray,
    numbers: np.ndarray,
    indices: tuple[np.ndarray, np.ndarray],
    strides: tuple[int, int],
    values: np.ndarray,
    is_unparsed: np.ndarray,
) -> None:
    """Fill `values` with the cells at the outer product of `indices`, which are lines and positions (see `Cells`).

    `strides` address the flat arrays `values` and `is_unparsed`, which is set for strings other than NA that give NaN.
    """
    lines, positions = indices
    for i in range(len(lines)):
        line = lines[i]
        first_cell, length = line_starts[line], line_starts[line + 1] - line_starts[line]
        for j in range(len(positions)):
            position = positions[j]
            output, cell = uint64(i * strides[0] + j * strides[1]), first_cell + position
            start = end = 0
            if position < length:
                start, end = int64(offsets[uint64(cell)]), int64(offsets[uint64(cell + 1)])
            if start == end:
                value = numbers[line, uint64(position)] if numbers.size else np.nan
            elif _is_na(data, start, end):
                value = np.nan
            else:
                value = _parse_literal(data, start, end)
                if np.isnan(value):
                    is_unparsed[output] = True
            values[output] = value


@njit(**_OPTIONS)
def _parse_literal(data: np.ndarray, start: int, end: int) -> float:
    """Return the correctly rounded value of a literal such as -1.5e3, or NaN for other text and extreme literals."""
    sign = int64(data[uint64(start)]) - _POINT  # Minus precedes the point and the digits; this avoids a branch.
    start += sign == _MINUS - _POINT
    mantissa = exponent = point = point_count = 0
    index = start
    while index < end:
        digit = int64(data[uint64(index)]) - _ZERO
        if 0 <= digit < 10:
            mantissa = 10 * mantissa + digit
        elif digit == _POINT - _ZERO:
            point, point_count = index, point_count + 1
            while index + 8 < end and _has_only_digits(_load_word(data, index + 1)):
                mantissa = 10**8 * mantissa + _parse_eight_digits(_load_word(data, index + 1))
                index += 8
        else:
            exponent, end = _parse_exponent(data, index, end), index
        index += 1
    digit_count = end - start - point_count
    while digit_count > _MAX_DIGITS and _POINT <= data[start] <= _ZERO:  # Leading zeros cause no overflow.
        digit_count -= data[start] == _ZERO
        start += 1
    if point_count > 1 or not 0 < digit_count <= _MAX_DIGITS:
        return np.nan
    return np.copysign(_scale_mantissa(mantissa, exponent - point_count * (end - 1 - point)), sign)


@njit(**_OPTIONS)
def _is_na(data: np.ndarray, start: int, end: int) -> bool:
    return end == start + 2 and int64(data[uint64(start)]) | int64(data[uint64(start + 1)]) << 8 == _NA


@njit(**_OPTIONS)
def _parse_exponent(data: np.ndarray, start: int, end: int) -> int:
    """Return the exponent of a suffix such as e-05, or `_INVALID_EXPONENT`."""
    if data[start] not in (_LOWER_E, _UPPER_E) or not 2 <= end - start <= 5:
        return _INVALID_EXPONENT
    sign, exponent = data[start + 1], 0
    for index in range(start + 1 + (sign in (_MINUS, _PLUS) and start + 2 < end), end):
        if not _ZERO <= data[index] < _ZERO + 10:
            return _INVALID_EXPONENT
        exponent = 10 * exponent + int64(data[index]) - _ZERO
    return -exponent if sign == _MINUS else exponent


@njit(**_OPTIONS)
def _scale_mantissa(mantissa: int, exponent: int) -> float:
    """Return `mantissa * 10**exponent`, correctly rounded, or NaN if float arithmetic cannot guarantee that."""
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    scale = _POWERS_OF_TEN[uint64(abs(exponent))]
    if mantissa <= _MAX_EXACT_INTEGER:  # Both operands are exact (Clinger 1990).
        return mantissa * scale if exponent > 0 else mantissa / scale
    if exponent > 0:
        return np.nan
    # Correct the quotient by its exact remainder. The error of the correction is under 2**-51 ulp, and a quotient that
    # is not a tie is at least 5**-_MAX_EXPONENT / 2 ulp from one.
    rounded = float(mantissa)
    quotient = rounded / scale
    product, error = _compute_exact_product(quotient, scale)
    return quotient + (rounded - product - error + (mantissa - int(rounded))) / scale


@njit(**_OPTIONS)
def _compute_exact_product(a: float, b: float) -> tuple[float, float]:
    """Return the rounded product and its rounding error (Dekker 1971)."""
    a_scaled, b_scaled = a * (2**27 + 1), b * (2**27 + 1)
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low = a - a_high, b - b_high
    return a * b, a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


@njit(**_OPTIONS)
def _load_word(data: np.ndarray, start: int) -> np.uint64:
    """Return eight bytes as a little-endian uint64. LLVM compiles the loop to one load."""
    word = uint64(0)
    for shift in range(8):
        word |= uint64(data[uint64(start) + uint64(shift)]) << uint64(8 * shift)
    return word


@njit(**_OPTIONS)
def _flag_separators(word: np.uint64, delimiter: int) -> np.uint64:
    """Return 0, or a word whose lowest set bit is in the first byte that equals `delimiter` or is at most CR."""
    difference = word ^ (_ONES * uint64(delimiter))
    return ((difference - _ONES) & ~difference | (word - _ONES * uint64(_CR + 1)) & ~word) & _HIGH_BITS


@njit(**_OPTIONS)
def _has_only_digits(word: np.uint64) -> bool:
    return not ((word + _ONES * uint64(0x80 - _ZERO - 10)) | (word - _ONES * uint64(_ZERO))) & _HIGH_BITS


@njit(**_OPTIONS)
def _parse_eight_digits(word: np.uint64) -> int:
    """Combine the digits into pairs, then into fours, then into eight."""
    pairs = (int64(word) & 0x000F000F000F000F) * 10 + (int64(word) >> 8 & 0x000F000F000F000F)
    fours = (pairs & 0x0000FFFF0000FFFF) * 100 + (pairs >> 16 & 0x0000FFFF0000FFFF)
    return int((fours & 0xFFFFFFFF) * 10_000 + (fours >> 32))
