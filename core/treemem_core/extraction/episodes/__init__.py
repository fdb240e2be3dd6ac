"""Groups a task's actions into episodes, and summarises its long pages, without a model.

`turns` reads each turn, with the help of `actions`, `cues` and `quotes`. `runs` pairs actions with their
results, and `boundaries` says where a run ends. `describing` and `pages` write the texts, and `nodes` turns
those into the nodes of an event. `updating` does all of that for one task and one batch.
"""
