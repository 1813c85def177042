# The public names. Each loads on first use, so that `bpfix --help` does not wait for NumPy and Numba.
from . import bethe as bethe
from . import experiments as experiments
from . import figures as figures
from . import graphs as graphs
from .diagnosis.explanation import explain as explain
from .diagnosis.landscape import fixed_points as fixed_points
from .diagnosis.stability import contraction_bound as contraction_bound
from .errors import BpfixError as BpfixError
from .errors import TooWideError as TooWideError
from .formats import read_evidence as read_evidence
from .formats import read_model as read_model
from .formats import write_model as write_model
from .inference.bp import belief_propagation as belief_propagation
from .inference.compressed import compressed as compressed
from .inference.convex import convex_bp as convex_bp
from .inference.exact import exact as exact
from .inference.methods import infer as infer
from .inference.pruning import prune as prune
from .inference.pruning import removal_order as removal_order
from .inference.pruning.criteria import adaptive as adaptive
from .inference.repair import repair as repair
from .inference.result import Result as Result
from .inference.sampling import gibbs as gibbs
from .inference.sampling import tempering as tempering
from .model import FactorGraph as FactorGraph
from .model import IsingModel as IsingModel
from .queries.cases import infer_cases as infer_cases
from .queries.joint import joint as joint
from .queries.pairs import correlations as correlations
from .queries.pairs import thermodynamics as thermodynamics
from .queries.ranking import best_states as best_states
from .queries.states import most_probable as most_probable
from .queries.states import sample as sample

__version__: str
