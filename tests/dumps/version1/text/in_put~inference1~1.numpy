{ "layerGuid": 0, "layerName": "in/put", "outputSlot": 0, "shape": [1, 2], "min": 2, "max": 100, "data": [[2, 100]] }
