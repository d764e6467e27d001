-- What calls turned out to cost beyond the estimates in `spend`, which is mostly less than nothing. Each total is spread
-- over several rows, so that calls which end together do not wait for each other.
CREATE TABLE spend_corrections (
    day TEXT NOT NULL,
    person TEXT NOT NULL,
    part INTEGER NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, person, part)
);
