#pragma once

/* The stored length of a pixel with this many channels. */
static inline int padded(int channels, int lanes)
{
    return (channels + lanes - 1) / lanes * lanes;
}
