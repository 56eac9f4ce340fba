# GCR's Figure 3, sample synthesis (S1, S2) and registration (R), on a GPU:  fsl sweep gcr_figure3_full
recipe: gcr_mini
variants:
  - {name: B, overrides: {method: {registration: none, augment: false, mix: false}}}
  - {name: B+S1, overrides: {method: {registration: none, mix: false}}}
  - {name: B+S1+S2, overrides: {method: {registration: none}}}
  - {name: B+R, overrides: {method: {augment: false, mix: false}}}
  - {name: B+S1+R, overrides: {method: {mix: false}}}
  - {name: B+S1+S2+R}
