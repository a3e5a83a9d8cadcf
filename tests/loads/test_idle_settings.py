"""A setting that would have no effect where it stands is refused, or pointed out."""

import pytest

from taskmaster.model.errors import Invalid
from tests.sources.scenes import transfer
from tests.support.lab import convert, extract, merge


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (transfer({"Expect": {"MinRows": 1}}), "on the task, beside"),
        (transfer({"VerifySchedule": "Every Hour"}), "on the task, beside"),
        (transfer(VerifySchedule="Every Hour"), "cannot be verified"),
        (extract(source={"MaxRejects": 1}), "in the Source of StorageToSql"),
        (merge(target={"onlyNewFiles": True}), "in the Source of StorageToSql"),
        (merge(target={"DetectDeletes": True}), "in the Target of SqlToSql"),
        (merge(source={"MaxRejects": 1}), "remove MaxRejects"),
        (convert("a.csv", "b.csv", source={"Type": "Binary", "MaxRejects": 1}), "remove MaxRejects"),
    ],
)
def test_it_is_refused(lab, task, cause):
    with pytest.raises(Invalid, match=cause):
        lab.define(task)


def test_copy_parallelism_without_chunks_gets_a_notice(lab):
    assert "with ChunkSize" in str(lab.define(transfer(DegreeOfCopyParallelism=2)).notices)
    assert "beside" in str(lab.define(transfer({"DegreeOfCopyParallelism": 2})).notices)
    assert not lab.define(extract(source={"ChunkSize": 5}, DegreeOfCopyParallelism=2)).notices
