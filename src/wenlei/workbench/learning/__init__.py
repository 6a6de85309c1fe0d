"""The model that retrains in the background, the choice of documents, and the accuracy estimates."""
