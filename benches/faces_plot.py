"""Plot the patches that fitted `PatchFeatures` select, on a schematic face."""

from collections import Counter

from belrs.faces._patches import BLOCK_SIDE, BLOCKS, PATCHES, SIDE


def plot_patches(features_by_name):
    from matplotlib.figure import Figure
    from matplotlib.patches import Arc, Ellipse, Rectangle

    figure = Figure(figsize=(4 * len(features_by_name), 4.4))
    axes = figure.subplots(1, len(features_by_name), squeeze=False)[0]
    outline_style = {"fill": False, "color": "0.25", "linewidth": 1.2}
    side = BLOCKS * BLOCK_SIDE
    for ax, (name, features) in zip(axes, features_by_name.items(), strict=True):
        pairs = features.salient_patches_
        pair_counts = Counter(patch for selected in pairs.values() for patch in selected)
        for patch, (x_offset, y) in PATCHES.items():
            for x in {x_offset, -x_offset}:
                square = (x - side / 2, y - side / 2), side, side
                face_color = "C1", 0.6 * pair_counts[patch] / len(pairs)
                edge_color = "C1" if pair_counts[patch] else "0.85"
                ax.add_patch(
                    Rectangle(
                        *square, fc=face_color, ec=edge_color, zorder=bool(pair_counts[patch])
                    )
                )
            if pair_counts[patch]:
                ax.text(
                    x_offset, y + 4, pair_counts[patch], ha="center", va="center", weight="bold"
                )
        ax.add_patch(Ellipse((0, 48), 74, 94, **outline_style))
        ax.add_patch(Arc((0, 53), 14, 10, theta1=20, theta2=160, **outline_style))
        ax.add_patch(Ellipse((0, 71), 27, 5, **outline_style))
        for x in (-18, 18):
            ax.add_patch(Ellipse((x, 37), 13, 5, **outline_style))
            ax.add_patch(Arc((x, 31), 20, 7, theta1=190, theta2=350, **outline_style))
        ax.set(xlim=(-SIDE / 2, SIDE / 2), ylim=(SIDE, 0), aspect="equal")
        pairs_text = "1 pair" if len(pairs) == 1 else f"{len(pairs)} pairs"
        ax.set_title(f"{name}: {pairs_text} of labels", parse_math=False)
        ax.set_axis_off()
    return figure
