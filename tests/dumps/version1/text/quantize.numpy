{ "layerGuid": 1, "layerName": "quantize", "outputSlot": 0, "shape": [1, 2], "min": -2, "max": 5, "data": [[5, -2]] }
