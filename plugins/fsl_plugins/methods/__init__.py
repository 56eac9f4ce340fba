from fsl_core import Component, hookimpl
from fsl_plugins.methods.acastle import AdaptiveCastle
from fsl_plugins.methods.castle import Castle
from fsl_plugins.methods.centred_cosine import CentredCosine
from fsl_plugins.methods.cosine_pretraining import CosinePretraining
from fsl_plugins.methods.dfsl import Dfsl
from fsl_plugins.methods.feat import Feat
from fsl_plugins.methods.gcr import Gcr
from fsl_plugins.methods.ifsl import Ifsl
from fsl_plugins.methods.l2ml import L2ml
from fsl_plugins.methods.maml import Maml
from fsl_plugins.methods.matchingnet import MatchingNet
from fsl_plugins.methods.mc_knn import McKnn
from fsl_plugins.methods.mc_protonet import McProtoNet
from fsl_plugins.methods.metaoptnet import MetaOptNet
from fsl_plugins.methods.protonet import ProtoNet
from fsl_plugins.methods.relationnet import RelationNet
from fsl_plugins.methods.whitened_views import WhitenedViews


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [
        AdaptiveCastle,
        Castle,
        CentredCosine,
        CosinePretraining,
        Dfsl,
        Feat,
        Gcr,
        Ifsl,
        L2ml,
        Maml,
        MatchingNet,
        McKnn,
        McProtoNet,
        MetaOptNet,
        ProtoNet,
        RelationNet,
        WhitenedViews,
    ]
