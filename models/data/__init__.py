"""Training corpora, and readers for the datasets that `retrograph-tool` exports from them."""
