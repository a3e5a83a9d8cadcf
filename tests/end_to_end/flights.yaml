# The test adds the systems: airline and warehouse (PostgreSQL), weather (Rest) and lake.
Flows:
  - Name: import
    MaxRepeat: 0
    Groups:
      - Name: csv
        Tasks:
          - Name: flights
            Type: StorageToSql
            SourceSystem: lake
            TargetSystem: airline
            TaskMasterJson:
              Source: {DataFileName: flights.csv}
              Target: {TableName: flights}

  - Name: flights
    MaxRepeat: 0
    Groups:
      - Name: marked
        Tasks:
          - Name: extract
            Type: SqlToStorage
            SourceSystem: airline
            TargetSystem: lake
            WaterMark: {Column: changed_at, Type: DateTime}
            TaskMasterJson:
              Source: {TableName: flights}
              Target: {RelativePath: marked, DataFileName: flights.parquet}
          - Name: merge
            Type: StorageToSql
            DependsOn: [extract]
            SourceSystem: lake
            TargetSystem: warehouse
            TaskMasterJson:
              Source: {RelativePath: marked, DataFileName: flights.parquet}
              Target: {TableName: marked}
      - Name: captured
        Tasks:
          - Name: extract
            Type: SqlCdcToStorage
            SourceSystem: airline
            TargetSystem: lake
            WaterMark: {Type: lsn}
            TaskMasterJson:
              Source: {TableName: flights}
              Target: {RelativePath: captured, DataFileName: flights.parquet}
          - Name: merge
            Type: StorageToSql
            DependsOn: [extract]
            SourceSystem: lake
            TargetSystem: warehouse
            TaskMasterJson:
              Source: {RelativePath: captured, DataFileName: flights.parquet}
              Target: {TableName: captured}

  - Name: weather
    MaxRepeat: 0
    Groups:
      - Name: hourly
        Tasks:
          - Name: fetch
            Type: RestToStorage
            SourceSystem: weather
            TargetSystem: lake
            TaskMasterJson:
              Source: {RelativeUrl: /hours, RecordsPath: items}
              Target: {RelativePath: weather, DataFileName: hours.json}
          - Name: merge
            Type: StorageToSql
            DependsOn: [fetch]
            SourceSystem: lake
            TargetSystem: warehouse
            TaskMasterJson:
              Source: {RelativePath: weather, DataFileName: hours.json}
              Target: {TableName: weather, Key: [origin, time_hour]}
