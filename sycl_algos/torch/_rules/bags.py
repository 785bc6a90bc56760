from .reduce import pooling

RULES = {"embedding_bag": pooling("table")}
