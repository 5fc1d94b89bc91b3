"""Constants of robust statistics."""

MAD_TO_SD = 1.482602218505602  # the SD of a normal distribution over its median absolute deviation: 1 / ndtri(0.75)
