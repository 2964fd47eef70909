"""Agents trained with Stable-Baselines3. Importing this package needs the extra ``deep``, and takes seconds."""

from revealed.agents.extras import require

require("sb3_contrib", "deep")
