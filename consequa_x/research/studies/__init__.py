"""The studies: replay, shapley and calibration.

Each is a module with `protocol(settings)`, which says what will be done, and `tables(protocol, settings)`.
"""

from consequa_x.research.studies.settings import Settings
from consequa_x.research.studies.study import STUDIES, Study, load_study, run_study

__all__ = ["STUDIES", "Settings", "Study", "load_study", "run_study"]
