"""scikit-learn estimators around the regression models."""
