import io
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from support import ROOT, TINY

from bpfix import figures
from bpfix.experiments import load_results
from bpfix.experiments.comparison import read_reference


def summary(name):
    return load_results(ROOT / "results" / name).summary


def test_heatmaps_have_the_papers_layout_and_trace_the_best_count():
    rows = summary("paper").query("coupling_class == 'general'")
    panel = figures.edge_removal.heatmaps(rows).axes[2]
    expected = (
        rows.query("field_max == 0.5 and criterion == 'bethe_opt'")["l1_error"].to_numpy().reshape(20, 37).T
    )
    assert panel.get_title().startswith("(c) BETHE-OPT")
    assert_allclose(panel.collections[0].get_array(), expected)
    assert panel.collections[0].get_clim() == (0, 0.8)
    assert_allclose(panel.lines[0].get_ydata(), expected.argmin(axis=0))


def test_curves_show_our_values_under_the_published_points():
    rows, published = summary("paper").query("coupling_class == 'attractive'"), read_reference()
    ours, theirs = figures.edge_removal.curves(rows, published).axes[0].lines[2:4]
    tree = (
        "coupling_class == 'attractive' and field_max == 0.2 and criterion == 'bethe_opt' and removed == 36"
    )
    assert_allclose(ours.get_ydata(), rows.query(tree)["l1_error"])
    assert_allclose(theirs.get_ydata(), published.query(tree)["l1_error"])


@pytest.mark.parametrize(
    "overrides",
    [
        ["sweep.coupling_max=1", "sweep.field_max=[0,0.1,1]", "sweep.criterion=chow_liu", "n_models=1"],
        ["graph.n=1", "sweep.field_max=0", "bp.max_iter=1"],
    ],
)
def test_any_sweep_is_drawn_into_its_own_folder(cli, overrides):
    folder = Path(cli("run", *TINY, "sweep.coupling_class=general", *overrides)[1].strip())
    assert cli("plot", folder)[0] == 0
    assert (
        sorted(path.suffix for path in Path("figures", folder.name).glob("*.p*"))
        == [".pdf"] * 4 + [".png"] * 4
    )


def test_method_figures_work_for_one_cell():
    cell = summary("methods").query("coupling_max == 1 and field_max == 0.2 and coupling_class == 'general'")
    drawn = dict(figures.draw_all(cell))
    assert list(drawn) == ["marginal_error", "log_z_error", "error_against_time", "node_errors_grid10x10"]
    bp = cell.query("graph == 'grid10x10' and method == 'bp'")["node_errors"].item()
    assert_allclose(drawn["node_errors_grid10x10"].axes[0].images[0].get_array().ravel(), bp)
    for figure in drawn.values():
        figure.savefig(io.BytesIO(), dpi=20)
