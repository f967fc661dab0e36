"""Error and interval width against policy calls, beside fresh antithetic walks and shapiq.

python research/shapley.py --shapiq-python PYTHON --output output/shapley    (--quick takes seconds)
"""

import sys

from consequa_x.cli import main

if __name__ == "__main__":
    sys.exit(main(["experiment", "shapley", "--output", "output/shapley", *sys.argv[1:]]))
