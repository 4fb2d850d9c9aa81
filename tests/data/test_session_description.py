"""The settings that the driver reports to the kernel."""

from drivers import ZONE


def test_describe_session_reads_the_conf_without_building_the_session_state(driver):
    initial, has_state, changed, default_ansi = driver.pull("""
        from synapse_helper.jvm import application
        session = spark.newSession()
        initial, has_state = application.describe_session(session), application.has_session_state(session)
        session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
        [initial, has_state, application.describe_session(session), session.conf.get("spark.sql.ansi.enabled")]
    """)
    assert (initial["time_zone"], initial["ansi"], has_state) == (ZONE, default_ansi == "true", False)
    assert changed["time_zone"] == "Asia/Tokyo"
