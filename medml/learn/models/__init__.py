"""One scikit-learn estimator per module: `svm_rbf.py` defines `SvmRbf`. `config.learn.MODELS` lists them."""
