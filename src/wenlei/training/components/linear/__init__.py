"""Linear models: n-grams, the SVM, naive Bayes and the baselines."""
