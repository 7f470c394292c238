"""What is measured, in the order in which it runs."""

from . import everyday, growth, history, network, probes, review, sandboxes

GROUPS = (everyday.START_UP, everyday.EVERYDAY, everyday.RUNTIMES, probes.COMPUTING, probes.CALLS,
          probes.TRANSFERS, network.NETWORK, sandboxes.MEMORY, growth.GROWTH, review.REVIEW, history.HISTORY)
