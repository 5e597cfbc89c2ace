"""Save a scikit-learn model with these coefficients, the intercept first, for a peer to serve."""

import sys

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression

model, beta = LogisticRegression(), np.array(sys.argv[1:], float)
model.intercept_, model.coef_, model.classes_ = beta[:1], beta[None, 1:], np.array([0, 1])
joblib.dump(model, "model.joblib")
