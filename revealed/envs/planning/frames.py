"""Rendering a task as a grid or a graph, with the agent's place marked."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.core.arrays import FloatArray, Image, IntArray
from revealed.envs.drawing import HEIGHT, MARGIN, WIDTH
from revealed.envs.planning.mdp import END
from revealed.envs.planning.rules import ActionNumbers

_MOST_NODES = 80
_MOST_CELLS = 24
"""A larger grid or graph is shown around the agent only."""
_AGENT, _INK, _LINK = (230, 159, 0), (40, 44, 52), (214, 217, 222)
_COSTLY, _NEUTRAL, _REWARDING = np.array([(213, 94, 0), (228, 230, 234), (0, 114, 178)])


class Scene:
    """The agent at ``state``, in the task of ``numbers``, whose moves ``pay`` so much."""

    def __init__(self, numbers: ActionNumbers, pay: FloatArray, state: int) -> None:
        self.task, self.numbers, self.state = numbers.task, numbers, state
        following, size = self.task.move_next, self.task.end + 1
        means = (np.bincount(following, pay, size) / np.bincount(following, minlength=size).clip(1))[:-1]
        self.worth = means / (abs(means).max() or 1)
        """The mean reward for arriving in each state, from −1 to 1."""

    def text(self) -> list[str]:
        """Return the rows of the grid, or else where each action leads."""
        task, lines = self.task, []
        if task.grid:
            marks = np.select([self.worth > 0, self.worth < 0, task.degrees == 0], ["+", "-", "#"], ".")
            marks[self.state] = "@"
            return [" ".join(row) for row in marks[self._window(task.grid)]]
        for choice in np.flatnonzero(task.choice_state == self.state)[:_MOST_NODES]:
            targets = np.unique(task.move_next[task.move_choice == choice])[:8]
            leads = " or ".join(END if target == task.end else task.states[target] for target in targets)
            name = "" if task.links else f" {task.actions[task.choice_action[choice]]}"
            lines.append(f"  {self.numbers.of_choice[choice]}:{name} -> {leads}")
        return lines

    def image(self, start: int, progress: float) -> Image:
        """Draw the states over a bar of ``progress``. A blue state pays, and a red one costs."""
        worth = self.worth[:, None]
        colours = _NEUTRAL + np.sqrt(abs(worth)) * (np.where(worth > 0, _REWARDING, _COSTLY) - _NEUTRAL)
        colours[(self.task.degrees == 0) & (self.worth == 0)] = _INK
        image = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
        if self.task.grid:
            self._draw_grid(image, colours, self._window(self.task.grid))
        else:
            self._draw_graph(image, colours, start)
        bar = image[-8:-4, MARGIN:-MARGIN]
        bar[:] = _LINK
        bar[:, : int(np.ceil(progress * bar.shape[1]))] = _INK
        return image

    def _window(self, grid: tuple[int, int]) -> IntArray:
        """Return the states that are shown, indexed [row, column]."""
        corner = np.minimum(np.array(divmod(self.state, grid[1])) + _MOST_CELLS // 2, grid) - _MOST_CELLS
        top, left = corner.clip(0)
        return np.arange(self.task.end).reshape(grid)[top:, left:][:_MOST_CELLS, :_MOST_CELLS]

    def _draw_grid(self, image: Image, colours: FloatArray, cells: IntArray) -> None:
        side = min((np.array([HEIGHT, WIDTH]) - 2 * MARGIN) // cells.shape)
        picture = colours[cells].repeat(side, axis=0).repeat(side, axis=1)
        picture[::side] = picture[:, ::side] = 255
        left = (WIDTH - picture.shape[1]) // 2
        image[MARGIN : MARGIN + len(picture), left : left + picture.shape[1]] = picture
        centre = (np.argwhere(cells == self.state)[0] + 0.5) * side + (MARGIN, left)
        _disc(image, centre, 0.36 * side, _INK)
        _disc(image, centre, 0.28 * side, _AGENT)

    def _draw_graph(self, image: Image, colours: FloatArray, start: int) -> None:
        """Lay the nearest states out from left to right, by their distance from the start or else from the agent."""
        task, source, target = self.task, self.task.move_state, self.task.move_next
        links = sparse.csr_matrix((task.move_probability, (source, target)), (task.end + 1,) * 2)
        for root in (start, self.state):
            depths = sparse.csgraph.dijkstra(links, indices=root, unweighted=True, limit=_MOST_NODES)[:-1]
            nodes = depths.argsort(kind="stable")[: min(np.isfinite(depths).sum(), _MOST_NODES)]
            if self.state in nodes:
                break
        _, first, depth, size = np.unique_all(depths[nodes])
        places = np.full((task.end + 1, 2), np.nan)
        places[nodes, 0] = 4 + (HEIGHT - MARGIN) * (np.arange(len(nodes)) - first[depth] + 0.5) / size[depth]
        places[nodes, 1] = WIDTH * (depth + 0.5) / len(size)
        shown = np.isfinite(places[source, 0] + places[target, 0])
        along = np.linspace(0, 1, WIDTH)[:, None, None]
        for moves, colour in ((shown, _LINK), (shown & (source == self.state), _AGENT)):
            points = (places[source[moves]] * (1 - along) + places[target[moves]] * along).astype(int)
            image[points[..., 0], points[..., 1]] = colour
        _disc(image, places[self.state], 10, _AGENT)
        for node in nodes:
            _disc(image, places[node], 6, _INK)
            _disc(image, places[node], 5, colours[node])


def _disc(image: Image, centre: FloatArray, radius: float, colour: ArrayLike) -> None:
    top, left = (centre - radius).clip(0).astype(int)
    patch = image[top : int(centre[0] + radius) + 2, left : int(centre[1] + radius) + 2]
    rows, columns = np.ogrid[top : top + len(patch), left : left + patch.shape[1]]
    patch[(rows - centre[0]) ** 2 + (columns - centre[1]) ** 2 <= radius**2] = colour
