"""From a graph and its shapes to the steps that run it, and their memory."""
