"""What is measured, in the order in which it runs."""

from . import everyday, network

GROUPS = (everyday.START_UP, everyday.EVERYDAY, network.NETWORK)
