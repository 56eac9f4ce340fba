from fsl_core.testing import MethodContract


class TestCastle(MethodContract):
    method = {"name": "castle", "ways": 2, "classifiers": 4}


class TestProtoNet(MethodContract):
    method = "protonet"


class TestCentredCosine(MethodContract):
    method = {"name": "centred_cosine", "whiten": True}
