# Deploys the flow to the work pool "divsub". docs/prefect.md has the commands.
name: divsub

# The worker's Python has divsub installed, so there is no code to fetch. Relative paths below
# start from this folder, which the worker must see under the same name.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $PWD }}"

deployments:
  - name: landing
    entrypoint: divsub.flow.divsub_flow
    parameters:
      # Or share the settings of `divsub run`, with `config: divsub.toml` in place of these two.
      inputs: [examples]
      output: out
      allow_empty: true
    schedules:
      - cron: "*/15 * * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: divsub
