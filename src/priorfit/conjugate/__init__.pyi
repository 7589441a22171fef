from .distribution import Distribution as Distribution
from .mixture import Mixture as Mixture
from .multivariate_normal import MultivariateNormal as MultivariateNormal
from .normal import Normal as Normal
from .student import StudentT as StudentT
