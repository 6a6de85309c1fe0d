"""The HTTP API and demo page of `wenlei serve`."""
