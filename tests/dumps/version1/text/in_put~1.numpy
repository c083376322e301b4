{ "layerGuid": 0, "layerName": "in/put", "outputSlot": 0, "shape": [1, 2], "min": -1.25, "max": 0.5, "data": [[0.5, -1.25]] }
