"""The workbench: a local web application for labelling documents with active learning."""
