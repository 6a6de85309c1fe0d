"""The saved model and everything that predicts with it. Never imports torch, gensim or scikit-learn."""
