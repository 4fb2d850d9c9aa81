"""Submits one job with the real SageMaker SDK. Its argument is JSON: [class name, constructor kwargs, run kwargs]."""

import json
import sys

import sagemaker
from sagemaker.spark import processing

class_name, constructor_kwargs, run_kwargs = json.loads(sys.argv[1])
session = sagemaker.Session(
    default_bucket="staging",
    default_bucket_prefix="jobs",
    sagemaker_config={"SchemaVersion": "1.0", "SageMaker": {"PythonSDK": {"Modules": {"TelemetryOptOut": True}}}},
)
processor = getattr(processing, class_name)(sagemaker_session=session, **constructor_kwargs)
processor.run(wait=False, logs=False, **run_kwargs)
