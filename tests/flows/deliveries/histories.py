"""How many random histories the models play."""

from hypothesis import Phase, settings


def model_settings(quick_histories, steps=1):
    """Return the settings of a model. ``--hypothesis-profile long`` gives it far more histories."""
    is_long = settings.get_current_profile_name() == "long"
    return settings(
        max_examples=settings().max_examples if is_long else quick_histories,
        stateful_step_count=steps,
        phases=[Phase.generate],  # to shrink one failure takes minutes
    )
