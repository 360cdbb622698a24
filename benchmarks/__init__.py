"""Speed and accuracy of bittrue beside other engines: `python -m benchmarks`."""

import os

# These are read when the libraries are imported, so they come before any other module here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["NNCF_CI"] = "1"
