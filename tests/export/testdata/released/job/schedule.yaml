# Written by `synapse-kernel export` from sales.ipynb.
$schema: https://azuremlschemas.azureedge.net/latest/schedule.schema.json
name: sales
display_name: sales

trigger:
  type: cron
  expression: "0 6 * * *"
  time_zone: UTC

create_job: ./pipeline.yaml
