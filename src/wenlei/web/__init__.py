"""HTTP code that the server and the workbench share."""
