"""The release of flatwood, which every compiled file records."""

VERSION = "0.1.0"
