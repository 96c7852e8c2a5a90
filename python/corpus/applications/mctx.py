"""Mctx: Monte Carlo tree search."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants


@variants(())
def gumbel_muzero_search() -> Call:
    """Actions and policy targets from Gumbel MuZero's search in a learned model."""
    import mctx

    batch, actions, width = 64, 18, 128

    def predict(params: Any, state: Any) -> Any:
        hidden = jax.nn.relu(state @ params["trunk"])
        return hidden @ params["policy"], jnp.tanh(hidden @ params["value"])

    def imagine(params: Any, key: Any, action: Any, state: Any) -> Any:
        hidden = jax.nn.relu(state @ params["mix"] + params["action"][action])
        state = jax.nn.standardize(state + hidden @ params["advance"])
        logits, value = predict(params, state)
        output = mctx.RecurrentFnOutput(
            reward=hidden @ params["reward"],
            discount=jnp.full(batch, 0.99),
            prior_logits=logits,
            value=value,
        )
        return output, state

    def search(params: Any, key: Any, observations: Any) -> Any:
        state = jax.nn.standardize(observations @ params["encode"])
        logits, value = predict(params, state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        policy = mctx.gumbel_muzero_policy(params, key, root, imagine, num_simulations=50)
        return policy.action, policy.action_weights, policy.search_tree.summary().value

    random = seeded()
    shapes: dict[str, Any] = dict.fromkeys(("encode", "mix", "advance", "trunk"), (width, width))
    shapes |= {
        "action": (actions, width),
        "policy": (width, actions),
        "value": (width,),
        "reward": (width,),
    }
    params = {name: drawn(random, *shape, scale=shape[0] ** -0.5) for name, shape in shapes.items()}
    return search, params, jax.random.PRNGKey(0), drawn(random, batch, width)


@variants(())
def connect_four_search() -> Call:
    """Moves in games of Connect Four, by PUCT search with the true rules and a heuristic value."""
    import mctx

    batch, rows, columns = 128, 6, 7
    lines = np.array(
        [
            [(r + i * up) * columns + c + i * right for i in range(4)]
            for r in range(rows)
            for c in range(columns)
            for up, right in ((0, 1), (1, 0), (1, 1), (1, -1))
            if r + 3 * up < rows and 0 <= c + 3 * right < columns
        ]
    )

    # The player to move has the positive stones.
    def evaluate(board: Any) -> Any:
        logits = jnp.where(board[-1] == 0, -0.2 * jnp.abs(jnp.arange(columns) - 3), -1e9)
        return logits, jnp.tanh(jnp.sum(board.ravel()[lines].sum(-1) ** 3) / 64)

    def play(column: Any, state: Any) -> Any:
        board, over = state
        board = board.at[jnp.sum(board[:, column] != 0), column].set(1, mode="drop")
        won = ~over & jnp.any(board.ravel()[lines].sum(-1) == 4)
        over |= won | jnp.all(board != 0)
        logits, value = evaluate(-board)
        output = mctx.RecurrentFnOutput(
            reward=won.astype(float),
            discount=jnp.where(over, 0.0, -1.0),
            prior_logits=logits,
            value=jnp.where(over, 0.0, value),
        )
        return output, (-board, over)

    def expand(params: Any, key: Any, column: Any, state: Any) -> Any:
        return jax.vmap(play)(column, state)

    def search(key: Any, boards: Any) -> Any:
        logits, value = jax.vmap(evaluate)(boards)
        root = mctx.RootFnOutput(
            prior_logits=logits, value=value, embedding=(boards, jnp.zeros(batch, bool))
        )
        policy = mctx.muzero_policy(
            (), key, root, expand, num_simulations=128, invalid_actions=boards[:, -1] != 0
        )
        return policy.action, policy.action_weights

    boards = np.zeros((batch, rows, columns), np.int8)
    for board, moves in zip(boards, seeded().randint(columns, size=(batch, 6)), strict=True):
        for turn, column in enumerate(moves):
            board[np.count_nonzero(board[:, column]), column] = (-1) ** turn
    return search, jax.random.PRNGKey(0), boards


APPLICATIONS: list[Family] = [gumbel_muzero_search, connect_four_search]
