"""From a float graph and samples to an integer graph. Every lossy choice is made here."""
