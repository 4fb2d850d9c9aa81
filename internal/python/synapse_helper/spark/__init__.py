"""Operations on a Spark session, for the driver and for exported jobs."""
