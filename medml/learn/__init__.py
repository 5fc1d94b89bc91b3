"""Supervised learning: scikit-learn estimators, grouped nested cross-validation and active learning."""

lazy from medml.learn.differential import compare_classes
lazy from medml.learn.experiment import build_experiment
lazy from medml.learn.models.ensemble import Ensemble
lazy from medml.learn.models.forest import Forest
lazy from medml.learn.models.kernel_least_squares import KernelLeastSquares
lazy from medml.learn.models.knn import Knn
lazy from medml.learn.models.lasso import Lasso
lazy from medml.learn.models.lda import Lda
lazy from medml.learn.models.least_squares import LeastSquares
lazy from medml.learn.models.logistic import Logistic
lazy from medml.learn.models.ridge import Ridge
lazy from medml.learn.models.svm_linear import SvmLinear
lazy from medml.learn.models.svm_poly import SvmPoly
lazy from medml.learn.models.svm_rbf import SvmRbf
lazy from medml.learn.notebook import nested_cv
lazy from medml.learn.saved_model import SavedModel

__all__ = ["SavedModel", "build_experiment", "compare_classes", "nested_cv"]
__all__ += ["Lasso", "Lda", "LeastSquares", "Logistic", "Ridge", "SvmLinear"]  # linear models
__all__ += ["Ensemble", "Forest", "KernelLeastSquares", "Knn", "SvmPoly", "SvmRbf"]  # nonlinear models
