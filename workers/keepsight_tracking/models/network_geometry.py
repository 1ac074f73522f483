"""The sizes that the network is trained at and run at."""

STRIDE_PX = 16
SEARCH_PX = 192
TEMPLATE_PX = 96
SEARCH_SIDES = 3.6
"""The search crop's width, as a multiple of the square root of the target's area."""
TARGET_PX = SEARCH_PX / SEARCH_SIDES
TEMPLATE_SIDES = TEMPLATE_PX / TARGET_PX
