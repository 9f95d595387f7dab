from dataclasses import astuple

from railcast.kafka.clients import open_admin, open_producer
from railcast.kafka.topics import Topics, create_missing, home_partition


def test_a_topic_made_later_gets_the_partition_count_of_the_others(kafka):
    topics = Topics.under(kafka.prefix)
    with open_admin(kafka) as admin:
        admin.create_topics({topics.samples: {"num_partitions": 3}}, wait_for_metadata=True)
        assert create_missing(admin, kafka.prefix, 12) == dict.fromkeys(astuple(topics), 3)


def test_a_key_is_at_home_where_the_producer_puts_it(kafka):
    with open_admin(kafka) as admin:
        create_missing(admin, kafka.prefix, 3)
    with open_producer(kafka) as producer:
        for key in ("car-0", "car-1", "T07", "和谐号"):
            sent = producer.send(Topics.under(kafka.prefix).samples, b"", key.encode()).get(30)
            assert sent.partition == home_partition(key, 3)
