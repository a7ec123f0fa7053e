"""The context layer under an agent: recover, search, summarize and price its transcripts."""

__version__ = "0.1.0"
