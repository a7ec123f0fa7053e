"""What is known of each host: its tools, how their results end, and its boilerplate."""
