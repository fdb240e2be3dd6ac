import pytest

pytestmark = pytest.mark.extras


def test_the_multilingual_preset_finds_chinese_by_meaning_and_across_languages(deploy):
    deployment = deploy(embedder="multilingual")
    deployment.runtime.models.embedder(deployment.settings.embedder)
    memory = deployment.memory()
    for text in ("我养了一只小猫", "明年打算换一辆汽车", "公司的报销流程很麻烦"):
        memory.remember(text)
    deployment.settle()

    for query in ("家里有什么宠物", "which pet?"):
        assert memory.recall(query)[0].text == "我养了一只小猫"
    assert memory.context("宠物").notices == []


def test_the_reranker_lifts_what_answers_the_query_and_leaves_chinese_alone(deploy):
    deployment = deploy(reranker="cross-encoder/ms-marco-MiniLM-L6-v2")
    deployment.runtime.models.reranker()
    memory = deployment.memory()
    answer = "Berlin has 3.7 million inhabitants, many of them young"
    for text in (answer, "People love Berlin", "柏林很大", "柏林很冷"):
        memory.remember(text)
    deployment.fold()
    query = "How many people are there in Berlin?"

    plain, reranked = memory.recall(query, rerank=False), memory.recall(query)

    assert (plain[0].text, reranked[0].text) == ("People love Berlin", answer)
    assert reranked[0].score == pytest.approx(sum(reranked[0].why.values()))
    assert ["reranker" in hit.why for hit in memory.recall("柏林")] == [False, False]
