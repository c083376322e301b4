{ "layerGuid": 1, "layerName": "quantize", "outputSlot": 0, "shape": [1, 2], "min": 11, "max": 127, "data": [[11, 127]] }
