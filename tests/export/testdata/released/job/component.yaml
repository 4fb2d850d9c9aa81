# Written by `synapse-kernel export` from sales.ipynb.
$schema: https://azuremlschemas.azureedge.net/latest/sparkComponent.schema.json
type: spark
name: sales
display_name: sales
is_deterministic: false
tags:
  synapse_kernel.default_sizes: spark.driver.cores=1 spark.driver.memory=2g spark.executor.cores=2 spark.executor.instances=2 spark.executor.memory=2g
  synapse_kernel.pool: local
  synapse_kernel.working_folder: ../..

code: ./src
entry:
  file: sales.py
py_files:
  - regions.py
  - notebook_helpers.py

inputs:
  min_amount:
    type: integer
    default: 3
  sales:
    type: uri_file
    mode: direct
outputs:
  large:
    type: uri_folder
    mode: direct
  count:
    type: uri_file
    mode: direct

args: >-
  --min_amount=${{inputs.min_amount}}
  --sales ${{inputs.sales}}
  --large ${{outputs.large}}
  --count ${{outputs.count}}

conf:
  spark.driver.cores: 1
  spark.driver.memory: 2g
  spark.executor.cores: 2
  spark.executor.instances: 2
  spark.executor.memory: 2g
