# Written by `synapse-kernel export` from sales.ipynb.
$schema: https://azuremlschemas.azureedge.net/latest/pipelineJob.schema.json
type: pipeline
display_name: sales
tags:
  synapse_kernel.default_sizes: spark.driver.cores=1 spark.driver.memory=2g spark.executor.cores=2 spark.executor.instances=2 spark.executor.memory=2g
  synapse_kernel.pool: local
  synapse_kernel.working_folder: ../..

inputs:
  min_amount: 3
  sales:
    type: uri_file
    path: ../sales.csv
    mode: direct
outputs:
  large:
    type: uri_folder
    path: ../out/large
    mode: direct
  count:
    type: uri_file
    path: ../out/count
    mode: direct

jobs:
  sales:
    type: spark
    component: ./component.yaml
    inputs:
      min_amount: ${{parent.inputs.min_amount}}
      sales: ${{parent.inputs.sales}}
    outputs:
      large: ${{parent.outputs.large}}
      count: ${{parent.outputs.count}}
    resources:
      instance_type: standard_e4s_v3
      runtime_version: "3.5"
