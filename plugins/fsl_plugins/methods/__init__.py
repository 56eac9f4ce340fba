from fsl_core import Component, hookimpl
from fsl_plugins.methods.acastle import AdaptiveCastle
from fsl_plugins.methods.apl import Apl
from fsl_plugins.methods.bd_cspn import BdCspn
from fsl_plugins.methods.castle import Castle
from fsl_plugins.methods.centred_cosine import CentredCosine
from fsl_plugins.methods.cosine_pretraining import CosinePretraining
from fsl_plugins.methods.dfsl import Dfsl
from fsl_plugins.methods.feat import Feat
from fsl_plugins.methods.fecam import Fecam
from fsl_plugins.methods.finetune import Finetune
from fsl_plugins.methods.frn import Frn
from fsl_plugins.methods.gcr import Gcr
from fsl_plugins.methods.ifsl import Ifsl
from fsl_plugins.methods.l2ml import L2ml
from fsl_plugins.methods.laplacian_shot import LaplacianShot
from fsl_plugins.methods.leo import Leo
from fsl_plugins.methods.maml import Maml
from fsl_plugins.methods.map_dlm import MapDlm
from fsl_plugins.methods.matchingnet import MatchingNet
from fsl_plugins.methods.mc_knn import McKnn
from fsl_plugins.methods.mc_protonet import McProtoNet
from fsl_plugins.methods.meta_lstm import MetaLstm
from fsl_plugins.methods.metagan import MetaGan
from fsl_plugins.methods.metaoptnet import MetaOptNet
from fsl_plugins.methods.mmn import Mmn
from fsl_plugins.methods.moment_pretraining import MomentPretraining
from fsl_plugins.methods.oslo import Oslo
from fsl_plugins.methods.protonet import ProtoNet
from fsl_plugins.methods.pt_map import PtMap
from fsl_plugins.methods.ranpac import Ranpac
from fsl_plugins.methods.relationnet import RelationNet
from fsl_plugins.methods.teen import Teen
from fsl_plugins.methods.tim import AlphaTim, Tim
from fsl_plugins.methods.whitened_views import WhitenedViews


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [
        AdaptiveCastle,
        AlphaTim,
        Apl,
        BdCspn,
        Castle,
        CentredCosine,
        CosinePretraining,
        Dfsl,
        Feat,
        Fecam,
        Finetune,
        Frn,
        Gcr,
        Ifsl,
        L2ml,
        LaplacianShot,
        Leo,
        Maml,
        MapDlm,
        MatchingNet,
        McKnn,
        McProtoNet,
        MetaGan,
        MetaLstm,
        MetaOptNet,
        Mmn,
        MomentPretraining,
        Oslo,
        ProtoNet,
        PtMap,
        Ranpac,
        RelationNet,
        Teen,
        Tim,
        WhitenedViews,
    ]
