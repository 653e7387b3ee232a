"""An MP4 or MOV as frames, with the telemetry that DJI writes as subtitles."""
