"""Calls the Synapse fake with Microsoft's SDK, which checks each status code and parses each response."""

import sys
import time

from azure.identity import EnvironmentCredential
from azure.synapse.spark import SparkClient
from azure.synapse.spark.models import SparkBatchJobOptions, SparkSessionOptions, SparkStatementOptions

endpoint, pool, script = sys.argv[1:]
client = SparkClient(EnvironmentCredential(), endpoint, pool)
sessions, batches = client.spark_session, client.spark_batch
resources = {
    "driver_memory": "28g",
    "driver_cores": 4,
    "executor_memory": "28g",
    "executor_cores": 4,
    "executor_count": 2,
}


def wait_for_state(read, *states):
    while (result := read()).state not in states:
        time.sleep(0.1)
    return result


options = SparkSessionOptions(name="vendor", tags={"team": "a"}, configuration={"spark.example": "5"}, **resources)
created = sessions.create_spark_session(options, detailed=True)
assert (created.state, created.app_id, created.scheduler.current_state) == ("not_started", None, "Queued")
session = wait_for_state(lambda: sessions.get_spark_session(created.id, detailed=True), "idle", "dead")
assert (session.state, session.tags, session.livy_info.job_creation_request.executor_count) == (
    "idle",
    {"team": "a"},
    2,
)
assert sessions.get_spark_session(session.id).name is None

code = SparkStatementOptions(code="spark.conf.get('spark.example')", kind="pyspark")
statement_id = sessions.create_spark_statement(session.id, code).id
assert wait_for_state(lambda: sessions.get_spark_statement(session.id, statement_id), "available").output.data == {
    "text/plain": "'5'"
}
assert sessions.get_spark_statements(session.id).total == 1
assert sessions.cancel_spark_statement(session.id, statement_id).message == "canceled"
sessions.reset_spark_session_timeout(session.id)

first, second = (sessions.get_spark_sessions(from_parameter=start, detailed=True) for start in (0, 20))
assert len(first.sessions) == 20 and first.total == 20 + len(second.sessions) and second.sessions[-1].name == "vendor"
sessions.cancel_spark_session(session.id)
cancelled = sessions.get_spark_session(session.id, detailed=True)
assert (cancelled.state, cancelled.result) == ("killed", "Cancelled")

created = batches.create_spark_batch_job(
    SparkBatchJobOptions(name="vendor", file=script, arguments=["a b"], **resources)
)
batch = wait_for_state(lambda: batches.get_spark_batch_job(created.id, detailed=True), "success", "dead")
assert (batch.result, batch.job_type) == ("Succeeded", "SparkBatch"), batch.log_lines
assert batches.get_spark_batch_jobs(from_parameter=20).sessions[-1].id == batch.id
batches.cancel_spark_batch_job(batch.id)
print(batch.id, batch.app_id)
