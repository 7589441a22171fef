"""One linear model under several priors, on arrays and on summaries of rows."""
