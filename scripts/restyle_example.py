"""Fig. 1 and 2 in another style. Copy this file and edit it: each figure is a matplotlib Figure.

python scripts/restyle_example.py [RESULTS [OUT]]
"""

import sys

from bpfix import figures
from bpfix.experiments import load_results

folder = sys.argv[1] if len(sys.argv) > 1 else "results/paper"
out = sys.argv[2] if len(sys.argv) > 2 else "figures/restyled"
rows = load_results(folder).summary.query("coupling_class == 'attractive'")

with figures.style({"font.family": "STIXGeneral", "mathtext.fontset": "stix", "font.size": 11}):
    heatmaps = figures.edge_removal.heatmaps(rows, cmap="magma")
    curves = figures.edge_removal.curves(rows)
    curves.suptitle("Spanning trees beat BP once the couplings are strong")
    figures.save(heatmaps, f"{out}/heatmaps")
    figures.save(curves, f"{out}/curves")
